package rules

import (
	"regexp"
	"strings"
)

const globalS3 = "s3.amazonaws.com"

// awsS3 must not take the names that customers choose under amazonaws.com, such as a load balancer's.
var awsS3 = regexp.MustCompile(`^(?:(.+)\.)?s3(?:(?:\.dualstack)?[.-][a-z]{2}(?:-[a-z]+)+-\d)?\.amazonaws\.com$`)

func isS3Endpoint(host string) bool {
	parts := awsS3.FindStringSubmatch(host)
	return parts != nil && parts[1] == "" || strings.HasPrefix(host, "s3.") && strings.Count(host, ".") >= 2
}

// bucketAt reports whether host is an S3 endpoint or one of its buckets, and which.
// AWS's global endpoint stands for its regional ones, to which it redirects.
func bucketAt(endpoint, host string) (bucket string, ok bool) {
	if endpoint == globalS3 {
		if parts := awsS3.FindStringSubmatch(host); parts != nil {
			return parts[1], true
		}
		return "", false
	}
	bucket, ok = strings.CutSuffix(host, "."+endpoint)
	return bucket, ok && isS3Endpoint(endpoint)
}
