//! Prestage's state in a SQL database, with values encrypted at rest.
