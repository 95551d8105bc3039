from crossbiome.cli.app import main

main()
