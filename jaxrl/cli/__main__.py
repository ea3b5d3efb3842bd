from jaxrl.cli import program

program()
