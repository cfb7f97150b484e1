package core

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseDollars reads an amount as people type it, such as 5 or $0.50. Its error is a BadRequest.
func ParseDollars(text string) (float64, error) {
	usd, err := strconv.ParseFloat(strings.Trim(text, "$ \t\r\n"), 64)
	if err != nil || math.IsNaN(usd) || math.IsInf(usd, 0) {
		return 0, Errorf(BadRequest, "give a number of US dollars, such as 5 or 0.50")
	}
	return usd, nil
}

// FormatDollars shows whole cents, unless an amount is so small that those would hide most of it.
func FormatDollars(usd float64) string {
	if usd > 0 && usd < 0.1 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}
