package hostcmd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/vm"
)

// Below these rates a guest cannot boot or answer in time. Above them, a limiter's arithmetic overflows.
const (
	minByteRate, maxByteRate           = core.MiB, 16 * core.GiB
	minOperationRate, maxOperationRate = 100, 10_000_000
)

// rateFlags sets rates to the defaults, and adds the flags that change them.
func rateFlags(flags *pflag.FlagSet, rates *vm.Rates) {
	*rates = vm.DefaultRates
	add := func(name, usage, byDefault string, rate *int64, parse func(string) (int64, error)) {
		flags.Func(name, fmt.Sprintf("%s, or off (default %s)", usage, byDefault), func(text string) (err error) {
			text = strings.ToLower(strings.TrimSpace(text))
			if text == "off" {
				*rate = 0
				return nil
			}
			*rate, err = parse(strings.TrimSuffix(text, "/s"))
			return err
		})
	}
	add("disk-rate", "limit each sandbox's disk reads and writes to this `size` per second",
		units.BytesSize(float64(rates.DiskBytes)), &rates.DiskBytes, parseByteRate)
	add("disk-iops", "limit each sandbox to this `number` of disk operations per second",
		strconv.FormatInt(rates.DiskOperations, 10), &rates.DiskOperations, parseOperationRate)
	add("network-rate", "limit each sandbox's traffic to this `size` per second in each direction",
		units.BytesSize(float64(rates.NetworkBytes)), &rates.NetworkBytes, parseByteRate)
}

// parseByteRate reads a size as other flags do: a bare number is MiB.
func parseByteRate(text string) (int64, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "m"
	}
	bytes, err := units.RAMInBytes(text)
	if err != nil || bytes < minByteRate || bytes > maxByteRate {
		return 0, errors.New("give bytes per second, from 1M to 16G, or off")
	}
	return bytes, nil
}

func parseOperationRate(text string) (int64, error) {
	n, err := command.ParseCount(text)
	if err != nil || n < minOperationRate || n > maxOperationRate {
		return 0, errors.New("give a number from 100 to 10M, such as 20000 or 20k, or off")
	}
	return n, nil
}
