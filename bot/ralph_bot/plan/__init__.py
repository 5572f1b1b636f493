"""Stories, and the readers of plan formats. Pure: no network, disk or clock."""
