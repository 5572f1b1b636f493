"""Before and after pictures of a web app's pages."""
