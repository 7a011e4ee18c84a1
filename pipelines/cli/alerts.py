import click

command = click.Command("alerts")
