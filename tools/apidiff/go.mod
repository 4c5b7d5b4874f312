module muster.dev/muster/tools/apidiff

go 1.26.0

require golang.org/x/exp v0.0.0-20261121134650-e1094eeca1b5

require golang.org/x/tools v0.53.0 // indirect
