package identity

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Characters that input methods, word processors and PDFs substitute for punctuation.
const (
	apostropheLookalikes = "`\u00b4\u02b9\u02bb\u02bc\u02bd\u02c8\u02ca\u02cb\u2018\u2019\u201b\u2032\ua78b\ua78c"
	hyphenLookalikes     = "\u02d7\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212\ufe58\ufe63"
	fullStopLookalikes   = "\u2024\ufe52"
	separatorLookalikes  = "\u02d1\u02d9\u0387\u119e\u1427\u16eb\u2022\u2027\u2219\u22c5\u2981\u2e31\u2e33\u30fb\u318d\ua78f\uff65\U00010101"

	// These are not folded, since each can also be a mask or a remark.
	ambiguousSeparators = "●○◦◎⚫⬤∘°▪■。丶"
)

// Radicals that have two ideographs, such as 户 and 戶. They are rejected, since NFKC gives the one that names rarely have.
const ambiguousRadicals = "\u2f3e\u2fad\u2fc8"

// supplementRadicals maps those of CJK Radicals Supplement that are a whole character. NFKC does not.
var supplementRadicals = map[rune]rune{
	0x2EA0: '民', 0x2EC1: '虎', 0x2EC4: '西', 0x2EC5: '见', 0x2EC6: '角', 0x2EC9: '贝', 0x2ECB: '车', 0x2ED3: '长', 0x2ED4: '门',
	0x2ED8: '青', 0x2ED9: '韦', 0x2EDA: '页', 0x2EDB: '风', 0x2EDC: '飞', 0x2EDD: '食', 0x2EE2: '马', 0x2EE3: '骨', 0x2EE4: '鬼',
	0x2EE5: '鱼', 0x2EE6: '鸟', 0x2EE7: '卤', 0x2EE8: '麦', 0x2EE9: '黄', 0x2EEC: '齐', 0x2EEE: '齿', 0x2EF0: '龙', 0x2EF3: '龟',
}

// foldLookalikes replaces each character that no ID card has, and that stands for exactly one that cards do have.
func foldLookalikes(text string) string {
	if isAllHan(text) {
		return text
	}
	folded := make([]rune, 0, len(text))
	for _, r := range text {
		switch {
		case unicode.Is(unicode.Variation_Selector, r) && !unicode.Is(unicode.Mongolian, r): // Mongolian script is spelled with its own.
		case supplementRadicals[r] != 0:
			folded = append(folded, supplementRadicals[r])
		case isRadical(r) && !strings.ContainsRune(ambiguousRadicals, r), isLatinLigature(r):
			folded = append(folded, []rune(norm.NFKC.String(string(r)))...)
		case strings.ContainsRune(apostropheLookalikes, r) && len(folded) > 0:
			folded = append(folded, '\'')
		case strings.ContainsRune(hyphenLookalikes, r):
			folded = append(folded, '-')
		case strings.ContainsRune(fullStopLookalikes, r):
			folded = append(folded, '.')
		default:
			folded = append(folded, r)
		}
	}
	return string(foldSeparators(folded))
}

// foldSeparators replaces a look-alike of the separator between two parts of a name, in any script.
func foldSeparators(name []rune) []rune {
	for index, r := range name {
		if !strings.ContainsRune(separatorLookalikes, r) {
			continue
		}
		before, after := findNeighbours(name, index)
		if (isLetter(before) || before == '.') && isLetter(after) {
			name[index] = middleDot
		}
	}
	return name
}

func hasWrongSeparator(name []rune) bool {
	for index, r := range name {
		if strings.ContainsRune(ambiguousSeparators, r) && isBetweenHan(name, index) {
			return true
		}
	}
	return false
}

// hanLookalikes are kana, Bopomofo and Hangul letters that resemble 一, 二, 力, 口 and other ideographs.
const hanLookalikes = "ーニカロタトハエチオヌイㄧㄚㄦㄠㄐㅡㅣㅁ"

// hasLookalike reports a character that resembles part of a name, and that foldLookalikes cannot replace without guessing.
func hasLookalike(name []rune) bool {
	for index, r := range name {
		if isHan(r) {
			continue
		}
		var adjacent [2]rune
		if index > 0 {
			adjacent[0] = name[index-1]
		}
		if index+1 < len(name) {
			adjacent[1] = name[index+1]
		}
		isBesideHanOrLatin := slices.ContainsFunc(adjacent[:], isHanOrLatin)
		isBesideKana := slices.ContainsFunc(adjacent[:], isKana)
		switch {
		case isRadical(r), isStyledLetter(r):
			return true
		case unicode.In(r, unicode.Mn, unicode.Mc) && (index == 0 || isHan(adjacent[0])):
			return true
		case unicode.In(r, unicode.Cyrillic, unicode.Greek) && isBesideHanOrLatin:
			return true
		case strings.ContainsRune(hanLookalikes, r) && isBesideHanOrLatin && !isBesideKana:
			return true
		}
	}
	return false
}

func isHanOrLatin(r rune) bool { return isHan(r) || unicode.Is(unicode.Latin, r) }

func isKana(r rune) bool { return unicode.In(r, unicode.Katakana, unicode.Hiragana) }

func isRadical(r rune) bool { return r >= 0x2E80 && r <= 0x2FDF }

func isLatinLigature(r rune) bool { return r >= 0xFB00 && r <= 0xFB06 }

// isStyledLetter reports a letter of the blocks Letterlike Symbols and Mathematical Alphanumeric Symbols, such as ℹ or 𝐀.
func isStyledLetter(r rune) bool {
	return unicode.IsLetter(r) && ((r >= 0x2100 && r <= 0x214F) || (r >= 0x1D400 && r <= 0x1D7FF))
}
