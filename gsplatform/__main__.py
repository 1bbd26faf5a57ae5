from gsplatform.cli.main import main

main()
