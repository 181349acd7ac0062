package receipt

import (
	"math"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
)

// An EvalLog is what a task receipt says about one eval. The evallog package
// reads it from an Inspect log, and other platforms fill it in. Nil is written
// as null. The order of sample ids and of differently named scores does not matter.
type EvalLog struct {
	Version     int    // of the log format; 2 for Inspect today
	Status      string // "success", "error", "cancelled" or "started"
	EvalID      string // names one attempt at a task
	RunID       string
	TaskID      string
	Task        string
	TaskVersion Scalar
	Model       string
	Dataset     Dataset
	Results     *Results

	// Times are signed as written. Inspect spells them 2025-01-02T03:04:05+00:00.
	Created, StartedAt, CompletedAt string

	// The rest is signed too, but is outside eval_log_sha256.

	// Location tells a reader where the log is. A URL loses its credentials and query.
	Location string
	Samples  *SampleRoot
	Setup    *SetupDigest
}

// A Dataset identifies what a task was run on.
type Dataset struct {
	Name      *string
	Location  *string  // a URL loses its credentials and query
	Samples   *int     // in the whole dataset
	SampleIDs []Scalar // of those that were selected
	Shuffled  *bool
}

// Results are a finished eval's counts and scores.
type Results struct {
	TotalSamples     int
	CompletedSamples int
	Scores           []Score
}

// A Score holds the metrics of one scorer under one reducer.
type Score struct {
	Name    string
	Scorer  string
	Reducer *string
	Metrics map[string]Scalar
}

// A Scalar is an integer, a float or a string. Its type is signed, so 1, 1.0
// and "1" all differ. The zero Scalar is the integer 0.
type Scalar struct{ json cjson.Value }

// Int returns an integer.
func Int(n int) Scalar { return Scalar{cjson.Int(n)} }

// Float returns a float. JSON has no NaN or infinities, so those become the
// strings "NaN", "Infinity" and "-Infinity".
func Float(f float64) Scalar {
	v := cjson.Float(f)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		v = cjson.Quote(string(v))
	}
	return Scalar{v}
}

// String returns a string.
func String(s string) Scalar { return Scalar{cjson.Quote(s)} }

// scalar converts a number or string that is in the Python form. Anything else gives zero.
func scalar(v cjson.Value) Scalar {
	if v.IsString() || v.IsInteger() {
		return Scalar{v}
	} else if v.IsNumber() {
		return Float(v.Float())
	}
	return Scalar{}
}

func (s Scalar) value() cjson.Value { return s.json.Or("0") }

// String returns a string's text, or a number as Python prints it.
func (s Scalar) String() string {
	if s.json.IsString() {
		return s.json.Text()
	}
	return string(s.value())
}

// Float64 returns a number's value, and NaN for a string that names none.
func (s Scalar) Float64() float64 {
	if s.json.IsString() && strings.TrimPrefix(s.json.Text(), "-") != "Infinity" {
		return math.NaN()
	}
	return cjson.Value(s.String()).Float()
}

// MarshalJSON writes s as a receipt does.
func (s Scalar) MarshalJSON() ([]byte, error) { return []byte(s.value()), nil }

// UnmarshalJSON reads a string or a number. A number with no fraction or
// exponent is an integer, and may be of any size.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	v, err := canonical(string(data), cjson.Python)
	if err == nil && !v.IsString() && !v.IsNumber() {
		return errNotScalar
	}
	*s = scalar(v)
	return err
}
