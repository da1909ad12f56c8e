//! The words of Prestage as types, with no I/O.
