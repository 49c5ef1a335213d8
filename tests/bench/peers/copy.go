// Copies "source" to "target" with the AWS SDK for Go v2, tuned for speed: a parallel scan that feeds a pool of
// batch writers, a warm connection for each, and a collector that runs seldom. With "derive", it gives each
// item of "source" an attribute made from its key instead, in batches of conditional statements.
//
//	copy SEGMENTS WRITERS [derive]
package main

import (
	"context"
	"errors"
	"log"
	"math/rand"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	transport "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

type batch = map[string][]types.WriteRequest

// The SDK's own limiter gives up after a few hundred throttled requests.
type noLimit struct{}

func (noLimit) AddTokens(uint) error { return nil }
func (noLimit) GetToken(context.Context, uint) (func() error, error) {
	return func() error { return nil }, nil
}

// Now and then this release closes its own connection while it reads a reply.
func cutShort(err error) aws.Ternary {
	return aws.BoolTernary(errors.Is(err, net.ErrClosed))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func connect(connections int) *dynamodb.Client {
	pool := transport.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = connections, connections
		t.ReadBufferSize, t.WriteBufferSize = 64<<10, 64<<10
	})
	settings := must(config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(pool)))
	return dynamodb.NewFromConfig(settings, func(o *dynamodb.Options) {
		o.EndpointResolver = dynamodb.EndpointResolverFromURL(os.Getenv("AWS_ENDPOINT_URL"))
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts, r.MaxBackoff, r.RateLimiter = 1000, 100*time.Millisecond, noLimit{}
			r.Retryables = append(r.Retryables, retry.IsErrorRetryableFunc(cutShort))
		})
	})
}

func read(client *dynamodb.Client, segment, segments int, out chan<- batch) {
	pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{
		TableName: aws.String("source"), ConsistentRead: aws.Bool(true),
		Segment: aws.Int32(int32(segment)), TotalSegments: aws.Int32(int32(segments)),
	})
	puts := make([]types.WriteRequest, 0, 25)
	for pages.HasMorePages() {
		for _, item := range must(pages.NextPage(context.Background())).Items {
			if puts = append(puts, types.WriteRequest{PutRequest: &types.PutRequest{Item: item}}); len(puts) == 25 {
				out <- batch{"target": puts}
				puts = make([]types.WriteRequest, 0, 25)
			}
		}
	}
	if len(puts) > 0 {
		out <- batch{"target": puts}
	}
}

func write(client *dynamodb.Client, left batch) {
	for {
		input := dynamodb.BatchWriteItemInput{RequestItems: left}
		if left = must(client.BatchWriteItem(context.Background(), &input)).UnprocessedItems; len(left) == 0 {
			return
		}
		time.Sleep(time.Duration(rand.Intn(100)) * time.Millisecond)
	}
}

func derive(client *dynamodb.Client, puts batch) {
	const update = `UPDATE "source" SET "byKey"=? WHERE "pk"=? AND "sk"=? AND "byKey" IS MISSING`
	var input dynamodb.BatchExecuteStatementInput
	for _, put := range puts["target"] {
		item := put.PutRequest.Item
		value := &types.AttributeValueMemberS{Value: "KEY#" + item["pk"].(*types.AttributeValueMemberS).Value}
		input.Statements = append(input.Statements, types.BatchStatementRequest{
			Statement: aws.String(update), Parameters: []types.AttributeValue{value, item["pk"], item["sk"]},
		})
	}
	for _, response := range must(client.BatchExecuteStatement(context.Background(), &input)).Responses {
		// A condition fails if the SDK has sent the batch twice.
		if response.Error != nil && response.Error.Code != types.BatchStatementErrorCodeEnumConditionalCheckFailed {
			log.Fatal(response.Error.Code)
		}
	}
}

// spawn starts `count` goroutines and returns a function that waits for them.
func spawn(count int, work func(int)) func() {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(i int) { work(i); group.Done() }(i)
	}
	return group.Wait
}

func main() {
	debug.SetGCPercent(400)
	segments, writers := must(strconv.Atoi(os.Args[1])), must(strconv.Atoi(os.Args[2]))
	client := connect(segments + writers)
	send := write
	if len(os.Args) > 3 {
		send = derive
	}
	batches := make(chan batch, writers)
	written := spawn(writers, func(int) {
		for puts := range batches {
			send(client, puts)
		}
	})
	spawn(segments, func(segment int) { read(client, segment, segments, batches) })()
	close(batches)
	written()
}
