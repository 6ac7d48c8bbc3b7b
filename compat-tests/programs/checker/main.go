// Checker reads a history of operations on versioned registers from standard input, as a JSON
// list, and prints Porcupine's verdict on each key as a JSON object: Ok, Illegal or Unknown.
package main

import (
	"encoding/json"
	"log"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	anyVersion = -1
	timeLimit  = time.Minute
)

// The twin of Operation in harness/history.py.
type operation struct {
	Key      string
	IsWrite  bool `json:"is_write"`
	Value    int  // Written or read.
	Expected int  // The version that a write asks for.
	Outcome  string
	Version  int // In the reply.
	Start    int64
	End      int64
}

type register struct{ value, version int }

func step(state, input, _ any) (bool, any) {
	before, op := state.(register), input.(operation)
	if !op.IsWrite {
		return before == register{op.Value, op.Version}, before
	}
	if op.Expected != anyVersion && op.Expected != before.version {
		return op.Outcome != "ok", before
	}
	after := register{op.Value, before.version + 1}
	return op.Outcome == "unknown" || (op.Outcome == "ok" && op.Version == after.version), after
}

func main() {
	var history []operation
	decoder := json.NewDecoder(os.Stdin)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&history); err != nil {
		log.Fatal(err)
	}
	byKey := map[string][]porcupine.Operation{}
	for _, op := range history {
		// It may take effect at any later time. After all else is the same as never.
		if op.Outcome == "unknown" {
			op.End = math.MaxInt64
		}
		byKey[op.Key] = append(byKey[op.Key], porcupine.Operation{Input: op, Call: op.Start, Return: op.End})
	}
	model := porcupine.Model{Init: func() any { return register{} }, Step: step}
	verdicts := map[string]porcupine.CheckResult{}
	for key, operations := range byKey {
		verdicts[key] = porcupine.CheckOperationsTimeout(model, operations, timeLimit)
	}
	if err := json.NewEncoder(os.Stdout).Encode(verdicts); err != nil {
		log.Fatal(err)
	}
}
