// Package carrier names the mobile networks of mainland China, and infers one from a phone number's prefix.
package carrier

import (
	"fmt"
	"slices"
	"strings"
)

// Carrier is a mobile network.
type Carrier string

// The carriers.
const (
	Unknown  Carrier = ""
	Mobile   Carrier = "china_mobile"
	Unicom   Carrier = "china_unicom"
	Telecom  Carrier = "china_telecom"
	Broadnet Carrier = "china_broadnet"
)

var knownCarriers = []Carrier{Mobile, Unicom, Telecom, Broadnet}

// carriersByPrefix omits the virtual operators (162, 165, 167, 170 and 171), which vendors exclude from their host networks.
var carriersByPrefix = indexPrefixes(map[Carrier]string{
	Mobile:   "134 135 136 137 138 139 147 148 150 151 152 157 158 159 172 178 182 183 184 187 188 195 197 198",
	Unicom:   "130 131 132 145 146 155 156 166 175 176 185 186 196",
	Telecom:  "133 1349 141 149 153 173 174 177 180 181 189 190 191 193 199",
	Broadnet: "192",
})

func indexPrefixes(prefixesByCarrier map[Carrier]string) map[string]Carrier {
	index := map[string]Carrier{}
	for carrier, prefixes := range prefixesByCarrier {
		for prefix := range strings.FieldsSeq(prefixes) {
			index[prefix] = carrier
		}
	}
	return index
}

// OfPhone returns the carrier to which a canonical number's prefix is allocated. A ported number belongs to another.
func OfPhone(phone string) Carrier {
	for _, length := range [...]int{4, 3} {
		if carrier, found := carriersByPrefix[phone[:min(length, len(phone))]]; found {
			return carrier
		}
	}
	return Unknown
}

// Parse returns Unknown for any text that is not the name of a carrier.
func Parse(text string) Carrier {
	if slices.Contains(knownCarriers, Carrier(text)) {
		return Carrier(text)
	}
	return Unknown
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Carrier) UnmarshalText(text []byte) error {
	*c = Parse(string(text))
	if *c == Unknown {
		return fmt.Errorf("must be one of %v", knownCarriers)
	}
	return nil
}
