// Pushes and queries with the generated client that Grafana and Alloy use, in protobuf, JSON and gRPC.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"time"

	"connectrpc.com/connect"
	pprof "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	push "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	querier "github.com/grafana/pyroscope/api/gen/proto/go/querier/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	types "github.com/grafana/pyroscope/api/gen/proto/go/types/v1"
	"google.golang.org/protobuf/proto"
)

const cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

var server, taken = os.Getenv("SERVER"), time.Now().Add(-time.Minute).Truncate(10 * time.Second)

func main() {
	var http2 http.Protocols
	http2.SetUnencryptedHTTP2(true)
	exercise("connect.proto", http.DefaultClient, connect.WithSendGzip())
	exercise("connect.json", http.DefaultClient, connect.WithProtoJSON())
	exercise("connect.grpc", &http.Client{Transport: &http.Transport{Protocols: &http2}}, connect.WithGRPC())
}

func exercise(service string, transport *http.Client, option connect.ClientOption) {
	log.SetPrefix(service + ": ")
	pusher := pushv1connect.NewPusherServiceClient(transport, server, option)
	call(pusher.Push, &push.PushRequest{Series: []*push.RawProfileSeries{series(service, "1", 3), series(service, "2", 7)}})

	client := querierv1connect.NewQuerierServiceClient(transport, server, option)
	start, end := taken.UnixMilli()-60_000, taken.UnixMilli()+60_000
	all := fmt.Sprintf("{service_name=%q}", service)

	// Grafana's health check asks about 1970.
	expect("types of 1970", call(client.ProfileTypes, &querier.ProfileTypesRequest{Start: 1000, End: 4000}).ProfileTypes, "[]")
	listed := call(client.ProfileTypes, &querier.ProfileTypesRequest{Start: start, End: end}).ProfileTypes
	isCPU := func(it *types.ProfileType) bool { return it.ID == cpu && it.SampleUnit == "nanoseconds" }
	expect("cpu is listed", slices.ContainsFunc(listed, isCPU), "true")
	names := call(client.LabelNames, &types.LabelNamesRequest{Matchers: []string{all}}).Names
	expect("names", names[slices.Index(names, "service_name"):], "[service_name source version]")
	values := &types.LabelValuesRequest{Name: "version", Matchers: []string{cpu + all}, Start: start, End: end}
	expect("values", call(client.LabelValues, values).Names, "[1 2]")
	sets := call(client.Series, &querier.SeriesRequest{Matchers: []string{all}, LabelNames: []string{"version"}}).LabelsSet
	expect("series", []any{len(sets), sets[1].Labels[0].Name, sets[1].Labels[0].Value}, "[2 version 2]")
	expect("stats", call(client.GetProfileStats, &types.GetProfileStatsRequest{}).DataIngested, "true")

	side := func(version string) *querier.SelectMergeStacktracesRequest {
		selector := fmt.Sprintf("{service_name=%q,version=~%q}", service, version)
		return &querier.SelectMergeStacktracesRequest{ProfileTypeID: cpu, LabelSelector: selector, Start: start,
			End: end, Format: querier.ProfileFormat_PROFILE_FORMAT_FLAMEGRAPH}
	}
	graph := call(client.SelectMergeStacktraces, side(".*")).Flamegraph
	expect("graph", []any{graph.Names, graph.Total, graph.MaxSelf, graph.Levels[2].Values}, "[[total main pay] 12 10 [2 10 10 2]]")
	diff := call(client.Diff, &querier.DiffRequest{Left: side("1"), Right: side("2")}).Flamegraph
	expect("diff", []any{diff.LeftTicks, diff.RightTicks, diff.Levels[2].Values}, "[4 8 [1 3 3 1 7 7 2]]")

	sum := types.TimeSeriesAggregationType_TIME_SERIES_AGGREGATION_TYPE_SUM
	lines := call(client.SelectSeries, &querier.SelectSeriesRequest{ProfileTypeID: cpu, LabelSelector: all,
		Start: start, End: end, Step: 20, GroupBy: []string{"version"}, Aggregation: &sum}).Series
	point := lines[0].Points[0]
	expect("timeline", []any{len(lines), lines[0].Labels[0].Value, point.Value, point.Timestamp - start}, "[2 2 8 60000]")

	merged := call(client.SelectMergeProfile, &querier.SelectMergeProfileRequest{ProfileTypeID: cpu, LabelSelector: all, Start: start, End: end})
	unit := merged.StringTable[merged.SampleType[0].Unit]
	expect("pprof", []any{unit, merged.Sample[0].Value, merged.Sample[1].Value}, "[nanoseconds [2] [10]]")

	_, err := client.SelectMergeStacktraces(context.Background(), connect.NewRequest(side("1")))
	expect("no token", err, "unauthenticated: this server asks for a token: send it as `Authorization: Bearer TOKEN`")
	_, err = client.SelectMergeStacktraces(context.Background(), signed(side("(")))
	expect("a bad selector", connect.CodeOf(err), "invalid_argument")
	_, err = client.SelectHeatmap(context.Background(), signed(&querier.SelectHeatmapRequest{ProfileTypeID: cpu}))
	expect("a heatmap", connect.CodeOf(err), "unimplemented")
}

// One nanosecond in main, and `weight` in pay below it.
func series(service, version string, weight int64) *push.RawProfileSeries {
	profile, err := proto.Marshal(&pprof.Profile{
		StringTable: []string{"", "cpu", "nanoseconds", "main", "pay"},
		SampleType:  []*pprof.ValueType{{Type: 1, Unit: 2}},
		Function:    []*pprof.Function{{Id: 1, Name: 3}, {Id: 2, Name: 4}},
		Location:    []*pprof.Location{{Id: 1, Line: []*pprof.Line{{FunctionId: 1}}}, {Id: 2, Line: []*pprof.Line{{FunctionId: 2}}}},
		Sample:      []*pprof.Sample{{LocationId: []uint64{1}, Value: []int64{1}}, {LocationId: []uint64{2, 1}, Value: []int64{weight}}},
		TimeNanos:   taken.UnixNano(),
	})
	expect("encoding", err, "<nil>")
	labels := []*types.LabelPair{{Name: "__name__", Value: "process_cpu"}, {Name: "service_name", Value: service}, {Name: "version", Value: version}}
	return &push.RawProfileSeries{Labels: labels, Samples: []*push.RawSample{{RawProfile: profile}}}
}

func signed[T any](message *T) *connect.Request[T] {
	request := connect.NewRequest(message)
	request.Header().Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	return request
}

func call[In, Out any](method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error), message *In) *Out {
	reply, err := method(context.Background(), signed(message))
	if err != nil {
		log.Fatalf("%T: %v", message, err)
	}
	return reply.Msg
}

func expect(what string, got any, wanted string) {
	if fmt.Sprint(got) != wanted {
		log.Fatalf("%s: wanted %s, got %v", what, wanted, got)
	}
}
