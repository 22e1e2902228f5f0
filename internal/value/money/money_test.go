package money_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/value/money"
)

func TestParse_IsExactAndRejectsInvalidAmounts(t *testing.T) {
	t.Parallel()
	for text, tripled := range map[string]string{"0.1": "0.30", "0.235": "0.705", "300": "900.00", "0.000001": "0.000003"} {
		amount, err := money.Parse(text)
		require.NoError(t, err)
		require.Equal(t, tripled, amount.Times(3).String())
	}
	for _, text := range []string{"", "-1", "0.0000001", "1e30", "¥0.30", "0,30", "1000000001"} {
		_, err := money.Parse(text)
		require.Error(t, err, text)
	}
}
