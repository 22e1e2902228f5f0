package channel

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// robot is the protocol of one product's group robots.
type robot struct {
	// encode returns the body for text, and adds any signature to the body or to target.
	encode func(target *url.URL, secret, text string, now time.Time) ([]byte, error)

	throttledCodes []int
	adviceByCode   map[int]string
}

var robots = map[Protocol]robot{
	DingTalk: {
		encode:         encodeDingTalk,
		throttledCodes: []int{410100, 130101},
		adviceByCode:   map[int]string{310000: "check secret, this host's clock, and the robot's keywords and IP list"},
	},
	Feishu: {
		encode:         encodeFeishu,
		throttledCodes: []int{11232},
		adviceByCode: map[int]string{
			19021: "check secret and this host's clock",
			19022: "add this host to the robot's IP list",
			19024: "add verifyonce to the robot's keywords",
		},
	},
	WeCom: {encode: encodeWeCom, throttledCodes: []int{45009}},
}

// Feishu and WeCom interpret tags in plain text as mentions and links, and have no escape sequence.
var tagNeutralizer = strings.NewReplacer("<", "＜", ">", "＞")

func computeSignature(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// encodeText returns the body that DingTalk and WeCom share.
func encodeText(text string) ([]byte, error) {
	var body struct {
		Type string `json:"msgtype"`
		Text struct {
			Content string `json:"content"`
		} `json:"text"`
	}
	body.Type = "text"
	body.Text.Content = text
	return json.Marshal(body)
}

func encodeDingTalk(target *url.URL, secret, text string, now time.Time) ([]byte, error) {
	if secret != "" {
		timestamp := strconv.FormatInt(now.UnixMilli(), 10)
		query := target.Query()
		query.Set("timestamp", timestamp)
		query.Set("sign", computeSignature(secret, timestamp+"\n"+secret))
		target.RawQuery = query.Encode()
	}
	return encodeText(text)
}

func encodeWeCom(_ *url.URL, _, text string, _ time.Time) ([]byte, error) {
	return encodeText(tagNeutralizer.Replace(text))
}

func encodeFeishu(_ *url.URL, secret, text string, now time.Time) ([]byte, error) {
	var body struct {
		Timestamp string `json:"timestamp,omitempty"`
		Signature string `json:"sign,omitempty"`
		Type      string `json:"msg_type"`
		Content   struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	body.Type = "text"
	body.Content.Text = tagNeutralizer.Replace(text)
	if secret != "" {
		body.Timestamp = strconv.FormatInt(now.Unix(), 10)
		body.Signature = computeSignature(body.Timestamp+"\n"+secret, "")
	}
	return json.Marshal(body)
}

// parseCode returns the result code in a robot's response, or nil if it has none.
func parseCode(body []byte) *int {
	var reply struct {
		ErrCode    *int `json:"errcode"`
		Code       *int `json:"code"`
		StatusCode *int `json:"StatusCode"` // In Feishu's older responses.
	}
	if json.Unmarshal(body, &reply) != nil {
		return nil
	}
	return cmp.Or(reply.ErrCode, reply.Code, reply.StatusCode)
}

// checkReply reads the body first, because robots report errors with HTTP 200 as well as with other statuses.
func (r robot) checkReply(reply reply) error {
	code := parseCode(reply.body)
	switch {
	case code != nil && slices.Contains(r.throttledCodes, *code):
		return &ThrottledError{RetryAfter: reply.retryAfter}
	case code != nil && *code != 0 && !reply.isThrottled():
		return fmt.Errorf("the robot rejected the message with code %d: %s", *code, cmp.Or(r.adviceByCode[*code], "check url and kind"))
	case code == nil && reply.checkStatus() == nil:
		return errors.New("the response has no result code: check url and kind")
	}
	return reply.checkStatus()
}
