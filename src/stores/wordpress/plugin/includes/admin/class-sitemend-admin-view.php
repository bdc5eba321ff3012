<?php
/**
 * Which part of the page is asked for.
 *
 * @package sitemend
 */

/**
 * Reads the page's own address, and makes those of its other views.
 */
final class Sitemend_Admin_View {
	const SLUG = 'sitemend';

	private const ARGUMENTS = array( 'tab', 'show', 's', 'rule', 'cause', 'paged' );

	/**
	 * Returns a query argument as it was given. A cause must reach the daemon unchanged, so nothing is stripped.
	 *
	 * @param string $name The argument's name.
	 */
	public static function argument( string $name ): string {
		return is_string( $_GET[ $name ] ?? null ) ? wp_unslash( $_GET[ $name ] ) : '';
	}

	/**
	 * Returns the number of the list's page, from 1.
	 */
	public static function page_number(): int {
		return min( max( (int) self::argument( 'paged' ), 1 ), 1000000 );
	}

	/**
	 * Returns the rule and the cause that the view is narrowed to, or an empty array.
	 */
	public static function chosen_cause(): array {
		$chosen = array(
			'rule'  => self::argument( 'rule' ),
			'cause' => self::argument( 'cause' ),
		);
		return in_array( '', $chosen, true ) ? array() : $chosen;
	}

	/**
	 * Returns the address of a view.
	 *
	 * @param array $arguments Its query arguments. Empty ones are left out.
	 */
	public static function url( array $arguments = array() ): string {
		$query = array( 'page' => self::SLUG ) + array_filter( $arguments, static fn( $value ) => '' !== $value );
		return admin_url( 'tools.php?' . http_build_query( $query, '', '&', PHP_QUERY_RFC3986 ) );
	}

	/**
	 * Returns the address of this view.
	 *
	 * @param array $changes The query arguments that differ.
	 */
	public static function current_url( array $changes = array() ): string {
		return self::url( $changes + array_combine( self::ARGUMENTS, array_map( array( self::class, 'argument' ), self::ARGUMENTS ) ) );
	}
}
