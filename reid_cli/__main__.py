from reid_cli.app import main

main()
