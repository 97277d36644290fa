from canwarden.cli._main import main

main()
