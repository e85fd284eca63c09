from unshade.cli import main

main()
