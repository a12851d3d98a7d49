// Command protobuf-table writes the table with which trimtab-store reads Kubernetes' protobuf.
// generate.sh runs it once per supported release and merges the results.
package main

import (
	"encoding/json"
	"log"
	"os"
)

const usage = `usage:
  protobuf-table describe           describe the linked k8s.io/api, as JSON
  protobuf-table merge DIR FILE...  merge descriptions, oldest first, and write the table to DIR
  protobuf-table samples            print filled objects of every kind, as protobuf and as JSON`

func main() {
	log.SetFlags(0)
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "describe":
		check(json.NewEncoder(os.Stdout).Encode(describe()))
	case len(args) == 1 && args[0] == "samples":
		printSamples()
	case len(args) > 2 && args[0] == "merge":
		merge(args[2:]).write(args[1])
	default:
		log.Fatal(usage)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
