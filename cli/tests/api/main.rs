//! The API tests. They send requests through the real routers and the real AWS SDK to an emulator.
//! They form one binary so that it is linked only once. Start reading at [`support`].

mod access;
mod adapters;
mod aggregates;
mod alerts;
mod aliases;
mod audit;
#[cfg(unix)]
mod aws;
mod bad_input;
mod blocks;
mod brand;
mod capacity;
mod chaos;
mod clock;
mod commands;
mod console;
mod conventions;
mod costs;
mod dashboards;
mod delete_fields;
mod deletes;
mod documents;
mod domains;
mod durability;
mod estimate;
mod events;
mod expanding_input;
mod fairness;
mod faults;
mod fields;
mod fleets;
#[cfg(unix)]
mod folder;
mod foreign;
mod gateway;
#[cfg(unix)]
mod init;
#[cfg(unix)]
mod large_store;
mod latest;
mod lost_races;
mod managing;
mod map_tiles;
mod memberships;
mod model;
mod profiles;
mod ranges;
mod retention;
mod scope_grants;
mod scope_reads;
mod secrets;
mod senml;
#[cfg(unix)]
mod serve;
mod shares;
mod signin;
mod stack;
#[cfg(unix)]
mod stalls;
mod state;
#[cfg(unix)]
mod stored;
mod stream;
mod support;
mod tables;
mod things;
mod time_index;
mod transfers;
mod unknown_input;
mod usage;
mod users;
mod widgets;
mod writing;
