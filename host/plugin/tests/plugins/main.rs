//! Real components through the library's interface.

mod output;
mod support;
