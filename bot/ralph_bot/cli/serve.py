import typer


def command(
    host: str = typer.Option("127.0.0.1", envvar="RALPH_HOST", metavar="H", help="The address to listen on."),
    port: int = typer.Option(8080, envvar="RALPH_PORT", metavar="P", min=0, max=65535, help="Port; 0 for a free one."),
) -> None:
    """Run the GitHub App's server.

    It needs RALPH_APP_ID, RALPH_PRIVATE_KEY (or RALPH_PRIVATE_KEY_FILE), RALPH_WEBHOOK_SECRET and
    RALPH_GITHUB_API_URL.
    """
    from ralph_bot.server.settings import load_settings
    from ralph_bot.server.wsgi import serve

    serve(load_settings(), host, port)
