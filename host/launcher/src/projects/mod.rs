//! Projects: which scope a repository launches in.

mod identify;
