<?php
/**
 * Where the moves are stored.
 *
 * @package sitemend
 */

/**
 * Each move is one row of the site's options table, named after its old address and never autoloaded. So a 404 costs one
 * lookup by a unique index, and taking a move back leaves no trace. The rows are read by SQL, because get_option would
 * remember each address that was ever missed.
 *
 * A move is an array of `kind`, `from`, `to`, `content` (the reference of the post or term at `to`, if it has one) and
 * `rule` (the id of its rule in Redirection, or 0). With a rule comes the `fingerprint` that it had when it was added.
 */
final class Sitemend_Move_Records {
	/** The plugin has seen it happen. */
	const RENAMED = 'renamed';

	/** It has come from sitemend. */
	const SENT = 'sent';

	const PAGE_SIZE = 1000;

	/**
	 * Lists the moves from an address, newest first.
	 *
	 * @param Sitemend_Address $from The address.
	 * @return array[]
	 */
	public static function from( Sitemend_Address $from ): array {
		return self::named( self::name( self::SENT, $from ), self::name( self::SENT, new Sitemend_Address( $from->path ) ), self::name( self::RENAMED, $from ) );
	}

	/**
	 * Lists one page of the moves that sitemend has sent, by their rows' names.
	 *
	 * @param string $after The last name of the page before, or an empty string.
	 * @return array<string, array>
	 */
	public static function sent( string $after ): array {
		global $wpdb;

		return self::select( self::of_kind( self::SENT ) . $wpdb->prepare( ' AND option_name > %s ORDER BY option_name LIMIT %d', $after, self::PAGE_SIZE ) );
	}

	/**
	 * Stores a move in place of any of its kind from that address. Returns false if the database fails.
	 *
	 * @param array $move       The move, without `rule`.
	 * @param bool  $wants_rule Whether it is to have a rule in Redirection, if that is active.
	 */
	public static function save( array $move, bool $wants_rule ): bool {
		$name = self::name( $move['kind'], new Sitemend_Address( $move['from'] ) );
		// The row comes before its rule and goes after it, so a request that dies leaves no rule that is not known.
		if ( ! self::remove_rules( self::named( $name ) ) || ! self::write( $name, $move + array( 'rule' => 0 ) ) ) {
			return false;
		}
		$rule = $wants_rule ? Sitemend_Redirection::add_rule( $move ) : 0;
		if ( 0 === $rule ) {
			return true;
		}
		$fingerprint = Sitemend_Redirection::fingerprint( $rule );
		return self::write( $name, $move + compact( 'rule', 'fingerprint' ) );
	}

	/**
	 * Removes the moves from an address. Returns false if the database fails.
	 *
	 * @param Sitemend_Address $from     The address.
	 * @param string           ...$kinds Their kinds.
	 */
	public static function remove( Sitemend_Address $from, string ...$kinds ): bool {
		global $wpdb;

		$moves = self::named( ...array_map( static fn( string $kind ): string => self::name( $kind, $from ), $kinds ) );
		return ! $wpdb->last_error && self::delete( $moves );
	}

	/**
	 * Forgets the earlier addresses of a post or a term that is deleted, as its id may be given out again.
	 *
	 * @param string $reference Its reference.
	 */
	public static function forget( string $reference ): void {
		self::delete( self::select( self::of_kind( self::RENAMED ) . ' AND ' . Sitemend_Slugs::like_any( 'option_value', array( "*\"content\":\"$reference\"*" ) ) ) );
	}

	/**
	 * Returns the name of a move's row. WordPress finds a page in any case of letters, but a server may not find a file so.
	 *
	 * @param string           $kind The move's kind.
	 * @param Sitemend_Address $from Its old address.
	 */
	private static function name( string $kind, Sitemend_Address $from ): string {
		return "sitemend_{$kind}_" . md5( self::SENT === $kind ? $from->key() : strtolower( $from->path_key() ) );
	}

	/**
	 * Returns the SQL condition for all rows of a kind. Their names end in hexadecimal digits.
	 *
	 * @param string $kind The kind.
	 */
	private static function of_kind( string $kind ): string {
		global $wpdb;

		return $wpdb->prepare( 'option_name > %s AND option_name < %s', "sitemend_{$kind}_", "sitemend_{$kind}_g" );
	}

	/**
	 * Reads moves by their rows' names, newest first.
	 *
	 * @param string ...$names The names.
	 * @return array<string, array>
	 */
	private static function named( string ...$names ): array {
		return self::select( "option_name IN ('" . implode( "', '", esc_sql( $names ) ) . "') ORDER BY option_id DESC" );
	}

	/**
	 * Reads moves.
	 *
	 * @param string $condition Prepared SQL.
	 * @return array<string, array>
	 */
	private static function select( string $condition ): array {
		global $wpdb;

		$rows  = $wpdb->get_results( "SELECT option_name, option_value FROM $wpdb->options WHERE $condition" ); // phpcs:ignore WordPress.DB.PreparedSQL
		$moves = array_map( static fn( string $json ) => json_decode( $json, true ), array_column( (array) $rows, 'option_value', 'option_name' ) );
		return array_filter( $moves, static fn( $move ): bool => isset( $move['kind'], $move['from'], $move['to'], $move['content'], $move['rule'] ) );
	}

	/**
	 * Writes a move's row.
	 *
	 * @param string $name The row's name.
	 * @param array  $move The move.
	 */
	private static function write( string $name, array $move ): bool {
		global $wpdb;

		$json = wp_json_encode( $move, JSON_UNESCAPED_SLASHES );
		return false !== $wpdb->query( $wpdb->prepare( "REPLACE INTO $wpdb->options (option_name, option_value, autoload) VALUES (%s, %s, 'no')", $name, $json ) );
	}

	/**
	 * Deletes moves with their rules.
	 *
	 * @param array<string, array> $moves The moves, by their rows' names.
	 */
	private static function delete( array $moves ): bool {
		global $wpdb;

		$is_done = self::remove_rules( $moves );
		foreach ( array_keys( $moves ) as $name ) {
			$is_done = $is_done && false !== $wpdb->delete( $wpdb->options, array( 'option_name' => $name ) );
		}
		return $is_done;
	}

	/**
	 * Deletes the rules that moves have in Redirection.
	 *
	 * @param array[] $moves The moves.
	 */
	private static function remove_rules( array $moves ): bool {
		return ! in_array( false, array_map( array( 'Sitemend_Redirection', 'remove_rule' ), $moves ), true );
	}
}
