import click

command = click.Command("exam")
