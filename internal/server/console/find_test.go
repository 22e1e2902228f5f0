package console

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseSubject_ErrorDescribesWhatTheInputResembles(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]string{
		"3f2a9c1e-5b7d-4e21-9a03-71c4d8e6f0b":   "not a valid verification id",
		"3f2a9c1e-5b7d-4e21-9a03-71c4d8e6f0b22": "not a valid verification id",
		"3g2a9c1e-5b7d-4e21-9a03-71c4d8e6f0b2":  "not a valid verification id",
		"31229314-5172-4321-9203-71243826102":   "not a valid verification id",
		"3f2a9c1e5b7d4e219a0371c4d8e6f0b":       "not a valid verification id",
		"3F2A9C1E":                              "not a valid verification id",
		"119999196001010010":                    "id_number",
		"119999-19600101-001":                   "id_number",
		"138-0000-000":                          "phone must have 11 digits",
		"测甲乙":                                   "Names cannot be searched for",
	} {
		_, _, err := parseSubject(input)
		require.ErrorContains(t, err, expected, input)
	}
}
