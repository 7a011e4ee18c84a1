import click

command = click.Command("load")
