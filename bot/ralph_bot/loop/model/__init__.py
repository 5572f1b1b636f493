"""The data that the engine works on: state, tickets, results and facts."""
