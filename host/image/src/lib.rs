//! Images from tar files, OCI registries and Debian's archive.
