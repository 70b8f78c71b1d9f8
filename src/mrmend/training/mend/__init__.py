"""How Mend trains: on short lessons that it makes from clean scans."""
