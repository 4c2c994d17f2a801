from pilzwald.cli import main

main()
