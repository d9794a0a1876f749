from cnnviz.cli import main

main()
