from pipelines.cli.main import main

main(prog_name="bandwatch")
