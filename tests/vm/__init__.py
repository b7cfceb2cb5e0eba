"""The package and `make install` on a real Debian machine. `make test-vm` runs it."""
