import click

command = click.Command("run")
