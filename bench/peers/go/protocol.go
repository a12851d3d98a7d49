package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

type read struct {
	Get  *client.ObjectKey
	List struct {
		By, Node, Namespace, App string
		Teams                    [2]string
	}
}

// request has no view, because every read returns decoded objects.
type request struct {
	Op                       string
	Reads                    []read
	Millis, Repeats, Threads int
}

type answer struct {
	Count  uint64 `json:"count"`
	Digest uint64 `json:"digest"`
}

type timing struct {
	Reads   uint64        `json:"reads"`
	Objects uint64        `json:"objects"`
	Nanos   time.Duration `json:"nanos"`
}

func serve(r reader) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var reply any = map[string]bool{"lazy": false}
	for {
		if err := out.Encode(reply); err != nil {
			return err
		}
		var request request
		err := in.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			reply, err = respond(r, request)
		}
		if err != nil {
			return err
		}
	}
}

func respond(r reader, request request) (reply any, err error) {
	reads := make([]prepared, len(request.Reads))
	for i, read := range request.Reads {
		if reads[i], err = r.prepare(read); err != nil {
			return nil, err
		}
	}
	if request.Op == "check" {
		return check(reads)
	}
	return timeLoop(reads, request)
}

func check(reads []prepared) ([]answer, error) {
	answers := make([]answer, len(reads))
	for i, read := range reads {
		err := read(func(object client.Object) {
			hash := fnv.New64a()
			fmt.Fprintf(hash, "%s/%s/%s/", object.GetNamespace(), object.GetName(), object.GetResourceVersion())
			answers[i].Count++
			answers[i].Digest += hash.Sum64()
		})
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func timeLoop(reads []prepared, plan request) (total timing, err error) {
	var threads sync.WaitGroup
	var lock sync.Mutex
	for range plan.Threads {
		threads.Go(func() {
			own, failure := passes(reads, plan)
			lock.Lock()
			defer lock.Unlock()
			total = timing{total.Reads + own.Reads, total.Objects + own.Objects, total.Nanos + own.Nanos}
			err = errors.Join(err, failure)
		})
	}
	threads.Wait()
	return total, err
}

func passes(reads []prepared, plan request) (total timing, err error) {
	deadline := time.Now().Add(time.Duration(plan.Millis) * time.Millisecond)
	for {
		if plan.Repeats == 0 {
			err = total.batch(reads, 1)
		} else {
			for i := range reads {
				one := reads[i : i+1]
				err = errors.Join(err, new(timing).batch(one, 1), total.batch(one, plan.Repeats))
			}
		}
		if err != nil || !time.Now().Before(deadline) {
			return total, err
		}
	}
}

func (t *timing) batch(reads []prepared, times int) error {
	count := func(client.Object) { t.Objects++ }
	start := time.Now()
	for range times {
		for _, read := range reads {
			if err := read(count); err != nil {
				return err
			}
			t.Reads++
		}
	}
	t.Nanos += time.Since(start)
	return nil
}
