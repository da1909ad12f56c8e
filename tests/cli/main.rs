//! Black-box tests of the `prestage` binary, one module a topic. They need root, which `scripts/test` arranges.

mod support;

mod agent;
mod api;
mod apply;
mod broker;
mod brokered_clients;
mod calls;
mod choice;
mod crashes;
mod devcontainer;
mod docker_inside;
mod handover;
mod images;
mod isolation;
mod local;
mod main_job;
mod mcp;
mod network;
mod network_tools;
mod plugins;
mod presets;
mod profiles;
mod push;
mod real_agents;
mod repository;
mod scan;
mod script;
mod secrecy;
mod secrets;
mod servers;
mod setup;
mod snapshots;
mod unprivileged;
mod usage;
mod work;
