import click

command = click.Command("ui")
