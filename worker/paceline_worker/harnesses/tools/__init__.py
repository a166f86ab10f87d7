"""What the harnesses share whose suites are declared with a `command`.

`harness` runs a command on a side, and puts what it gave in the tally. `turns` measures with tools that can select one
benchmark: many short invocations, the sides in turn. `programs` takes the executables out of `go test` and `cargo
bench`, so that a turn does not pay for the build tool. `shell` reads and extends the user's command line.
"""
