<?php
/**
 * What a search for places looks for.
 *
 * @package sitemend
 */

/**
 * The words of an address or a text. A match is only likely: sitemend parses each string that it is given.
 */
final class Sitemend_Query {
	/**
	 * The words that a string must all have, however it escapes them.
	 *
	 * @var string[]
	 */
	public array $words;

	/**
	 * Whether they are parts of an address.
	 *
	 * @var bool
	 */
	public bool $is_address;

	/**
	 * Makes a query.
	 *
	 * @param string[] $words      The words. The longest comes first.
	 * @param bool     $is_address Whether they are parts of an address.
	 */
	public function __construct( array $words, bool $is_address ) {
		$this->words      = array_values( $words );
		$this->is_address = $is_address;
	}

	/**
	 * Returns the SQL condition for a column that may have the first word, and each other that has only one spelling.
	 *
	 * @param string $table  The table.
	 * @param string $column The column.
	 */
	public function in_column( string $table, string $column ): string {
		global $wpdb;

		$word      = $this->words[0];
		$spellings = array( $word, trim( wp_json_encode( $word ), '"' ), $this->is_address ? rawurlencode( $word ) : htmlentities( $word ) );
		// MySQL fails on a character that the column cannot hold.
		$charset = $wpdb->get_col_charset( $table, $column );
		$foreign = in_array( $charset, array( 'utf8', 'utf8mb3' ), true ) ? '/[\xf0-\xf7][\x80-\xbf]+/' : '/[\x80-\xff]+/';
		$like    = static function ( string $one ) use ( $wpdb, $column, $charset, $foreign ): string {
			// MySQL and SQLite escape a backslash differently, so any character may stand for one.
			$one = strtr( $one, '\\%', '__' );
			return $wpdb->prepare( "$column LIKE %s", '%' . ( 'utf8mb4' === $charset ? $one : preg_replace( $foreign, '%', $one ) ) . '%' ); // phpcs:ignore WordPress.DB.PreparedSQL
		};
		$first   = '(' . implode( ' OR ', array_map( $like, array_unique( $spellings ) ) ) . ')';
		$others  = array_map( $like, preg_grep( '/^[\w.-]+$/', array_slice( $this->words, 1 ) ) );
		return '(' . implode( ' AND ', array_merge( array( $first ), $others ) ) . ')';
	}

	/**
	 * Whether one of the string's addresses, or its text, has the words.
	 *
	 * @param string $text       The string.
	 * @param bool   $is_address Whether it is an address and nothing else.
	 */
	public function matches( string $text, bool $is_address ): bool {
		if ( $is_address ) {
			return $this->is_address && $this->is_in( $text );
		}
		if ( $this->is_address ) {
			preg_match_all( '/(?:href|src|srcset|url|link|poster|data)"?\s*[=:(]\s*("[^"]*"|\'[^\']*\'|[^\s>]+)/i', $text, $found );
			return (bool) array_filter( $found[1], array( $this, 'is_in' ) );
		}
		preg_match_all( '/(?:alt|title|"label")[=:]("(?:[^"\\\\]++|\\\\.)*+")/', $text, $found );
		return $this->is_in( wp_strip_all_tags( $text ) . implode( $found[1] ) );
	}

	/**
	 * Drops what readers are not sent, and may hold a key: shortcodes' attributes, and the settings of blocks other than
	 * links. A user who may not read a string could else spell those out, one search for each letter.
	 *
	 * @param string $text The string.
	 */
	public static function without_settings( string $text ): string {
		$text = preg_replace( '/<!--\s+wp:(?!(?:navigation-link|navigation-submenu|social-link)\s).*?-->/s', '', $text );
		return (string) preg_replace( '/\[[\w-]+\s[^\]]*\]/', '', (string) $text );
	}

	/**
	 * Whether a text has all the words, once its escapes are undone.
	 *
	 * @param string $text The text.
	 */
	private function is_in( string $text ): bool {
		$text = preg_replace_callback( '/(?:\\\\u[0-9a-f]{4})+/i', static fn( array $found ): string => (string) json_decode( "\"$found[0]\"" ), $text );
		$text = html_entity_decode( $this->is_address ? rawurldecode( $text ) : $text, ENT_QUOTES | ENT_HTML5 );
		return ! array_filter( $this->words, static fn( string $word ): bool => false === stripos( $text, $word ) );
	}
}
