from crossbiome.cli import console

console()
