"""The engine: state, `decide`, `absorb` and limits. Pure: no network, disk or clock."""
