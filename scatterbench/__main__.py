from scatterbench.cli.main import main

main(prog_name="scatterbench")
