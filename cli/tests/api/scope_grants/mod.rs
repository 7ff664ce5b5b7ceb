//! Giving scopes to members, invitations and keys, and what a scoped caller may change.
