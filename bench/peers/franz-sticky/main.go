// Times franz-go's sticky balancers for bench/assignors.bench.ts. It reads a group as JSON on standard input
// and prints the median time from encoded subscriptions to encoded assignments.
package main

import (
	"encoding/json"
	"log"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type group struct {
	Cooperative   bool
	Warmups, Runs int
	Counts        map[string]int32
	Members       []kmsg.JoinGroupResponseMember
}

type result struct {
	MedianMs float64 `json:"medianMs"`
	Assigned int     `json:"assigned"`
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func assign(balancer kgo.GroupBalancer, g group) []kmsg.SyncGroupRequestGroupAssignment {
	leader, _, err := balancer.MemberBalancer(g.Members)
	return must(must(leader, err).(kgo.GroupMemberBalancerOrError).BalanceOrError(g.Counts)).IntoSyncAssignment()
}

func measure(g group) result {
	balancer := kgo.StickyBalancer()
	if g.Cooperative {
		balancer = kgo.CooperativeStickyBalancer()
	}
	var samples []float64
	var assignments []kmsg.SyncGroupRequestGroupAssignment
	for range g.Warmups + g.Runs {
		start := time.Now()
		assignments = assign(balancer, g)
		samples = append(samples, time.Since(start).Seconds()*1000)
	}
	samples = samples[g.Warmups:]
	slices.Sort(samples)

	assigned := 0
	for _, member := range assignments {
		for _, partitions := range must(balancer.ParseSyncAssignment(member.MemberAssignment)) {
			assigned += len(partitions)
		}
	}
	return result{samples[len(samples)/2], assigned}
}

func main() {
	var g group
	if err := json.NewDecoder(os.Stdin).Decode(&g); err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(measure(g)); err != nil {
		log.Fatal(err)
	}
}
