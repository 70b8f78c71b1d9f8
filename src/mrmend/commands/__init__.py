"""What the commands for one scan do, from the input file to the output file."""
