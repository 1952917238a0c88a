from sessionmemd.cli import main

main(prog_name="sessionmemd")
