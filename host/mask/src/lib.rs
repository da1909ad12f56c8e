//! The forms of a secret, the streaming masker and the search for them.
