//! The user-space network stack that ends a sandbox's only link.
