from lotwise.cli.commands import main

main()
