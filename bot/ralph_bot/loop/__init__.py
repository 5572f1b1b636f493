"""The engine, which decides what a loop does next. It uses no network, disk or clock."""
