from crossbiome.cli.app import console

console()
