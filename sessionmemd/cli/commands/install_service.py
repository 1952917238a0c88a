"""`install-service`: writes and enables the systemd user units."""

import shlex

import click

from sessionmemd.cli.terminal import plain


@click.command()
@click.option(
    "--enable/--no-enable",
    default=True,
    help="Enable the units, or only print the commands that would.  [default: enable]",
)
def install_service(enable: bool) -> None:
    """Have systemd start the daemon when a client needs it."""
    from sessionmemd.integration import service
    from sessionmemd.settings import StartError

    try:
        for file, text in service.unit_files().items():
            service.write_unit(file, text)
            click.echo(plain(f"Wrote {file}"))
        if enable and service.enable():
            click.echo("Enabled. The daemon starts when a client first connects.")
            return
    except StartError as error:
        raise click.ClickException(str(error)) from None
    except FileNotFoundError:
        click.echo("systemctl is not installed.", err=True)
    click.echo("To enable them, run this in a login session:")
    for command in service.ENABLING:
        click.echo(f"  {shlex.join(command)}")
