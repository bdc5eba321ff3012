<?php
/**
 * Finds the places that hold an address or a text.
 *
 * @package sitemend
 */

/**
 * No search reads all posts' content or all meta: each goes by a type, a key or one post.
 */
final class Sitemend_Place_Search {
	/** One answer has the places of so many rows. It opens at most so many that a query gives, for so many seconds. */
	private const MAX_ROWS       = 200;
	private const MAX_CANDIDATES = 2000;
	private const MAX_SECONDS    = 0.5;

	/**
	 * Opens the place that an id names, and returns it with the string's style and path.
	 *
	 * @param string $id A place's id.
	 */
	public static function open( string $id ): ?array {
		list( $kind, $row, $style, $path ) = explode( ':', $id, 4 ) + array( '', '', '0', '/' );

		$place = self::open_row( $kind, $row );
		return $place && isset( $place->texts()[ $path ] ) ? array( $place, (int) $style, $path ) : null;
	}

	/**
	 * Searches the places that many pages may show.
	 *
	 * @param Sitemend_Query $query What to look for.
	 * @param int[]          $after Where the last answer ended: the number of a search, and a row.
	 */
	public static function shared( Sitemend_Query $query, array $after ): array {
		global $wpdb;

		$list     = static fn( array $types ): string => "'" . implode( "', '", array_map( 'esc_sql', $types ) ) . "'";
		$shared   = $list( array_keys( Sitemend_Post_Places::SHARED_TYPES ) );
		$viewable = $list( array_merge( array( 'nav_menu_item' ), array_filter( get_post_types(), 'is_post_type_viewable' ) ) );
		$public   = "post_status IN ('publish', 'inherit') AND post_type IN ($viewable) AND post_password = ''";
		$in_posts = static fn( string $kind ): string => $query->in_column( $wpdb->posts, "post_$kind" );
		$in_meta  = $query->in_column( $wpdb->postmeta, 'meta_value' );
		$library  = "post_id IN (SELECT ID FROM $wpdb->posts WHERE post_type = 'elementor_library')";
		$own_key  = $query->is_address ? '_menu_item_url' : '_wp_attachment_image_alt';
		// These have no index and take most of the time, so one pass serves both.
		$short    = $query->is_address ? array( 'excerpt' ) : array( 'excerpt', 'title' );
		$searches = array(
			array( array( 'content' ), 'ID', $wpdb->posts, "post_type IN ($shared) AND post_status = 'publish' AND " . $in_posts( 'content' ) ),
			array( array( 'meta' ), 'meta_id', $wpdb->postmeta, "meta_key = '$own_key' AND $in_meta" ),
			array( array( 'meta' ), 'meta_id', $wpdb->postmeta, "meta_key = '_elementor_data' AND $library AND $in_meta" ),
			array( array( 'term' ), 'term_taxonomy_id', $wpdb->term_taxonomy, $query->in_column( $wpdb->term_taxonomy, 'description' ) ),
			array( $short, 'ID', $wpdb->posts, "$public AND (" . implode( ' OR ', array_map( $in_posts, $short ) ) . ')' ),
		);

		$answer = self::page_of( $searches, $query, $after );
		if ( array( 0, 0 ) === $after ) {
			foreach ( array_keys( Sitemend_Site_Places::OPTIONS ) as $option ) {
				array_push( $answer['places'], ...self::matches_in( Sitemend_Site_Places::option( $option ), $query ) );
			}
			array_push( $answer['places'], ...Sitemend_Theme_Files::matching( $query ) );
		}
		return $answer;
	}

	/**
	 * Searches one post's title, excerpt, footnotes, Elementor data and comments.
	 *
	 * @param int            $post  The post's number.
	 * @param Sitemend_Query $query What to look for.
	 * @param int[]          $after Where the last answer ended.
	 */
	public static function of_post( int $post, Sitemend_Query $query, array $after ): array {
		global $wpdb;

		$searches = array(
			array( array( 'title', 'excerpt' ), 'ID', $wpdb->posts, "ID = $post" ),
			array( array( 'meta' ), 'meta_id', $wpdb->postmeta, "post_id = $post AND meta_key IN ('footnotes', '_elementor_data')" ),
			array( array( 'comment' ), 'comment_ID', $wpdb->comments, "comment_post_ID = $post AND comment_approved = '1' AND " . $query->in_column( $wpdb->comments, 'comment_content' ) ),
		);
		return self::page_of( $searches, $query, $after );
	}

	/**
	 * Goes on with the searches until they end or the answer is full. `next` then says where to go on.
	 *
	 * @param array          $searches For each: the kinds of place, the key column, the table and a condition.
	 * @param Sitemend_Query $query    What to look for.
	 * @param int[]          $after    Where the last answer ended.
	 */
	private static function page_of( array $searches, Sitemend_Query $query, array $after ): array {
		global $wpdb;

		$places  = array();
		$left    = self::MAX_ROWS;
		$seconds = 0;
		foreach ( array_slice( $searches, $after[0], null, true ) as $number => list( $kinds, $key, $table, $condition ) ) {
			$last = $number === $after[0] ? $after[1] : 0;
			// Without `+ 0`, MySQL walks the whole table by its key, in the hope of reaching the limit early.
			$rows = $wpdb->get_col( "SELECT $key FROM $table WHERE $condition AND $key + 0 > $last ORDER BY $key + 0 LIMIT " . self::MAX_CANDIDATES ); // phpcs:ignore WordPress.DB.PreparedSQL
			foreach ( Sitemend_Cell::checked( $rows ) as $index => $row ) {
				// The query's own time does not count, as the next answer would only run it again.
				$start    = microtime( true );
				$found    = array_merge( ...array_map( static fn( string $kind ): array => self::matches_in( self::open_row( $kind, $row ), $query ), $kinds ) );
				$seconds += microtime( true ) - $start;
				// Nor does a row that the user is not told of, or `next` would tell of it.
				$left -= $found ? 1 : 0;
				array_push( $places, ...$found );
				if ( 0 === $left || $seconds > self::MAX_SECONDS || self::MAX_CANDIDATES === $index + 1 ) {
					return array(
						'places' => $places,
						'next'   => array( $number, (int) $row ),
					);
				}
			}
		}
		return array( 'places' => $places );
	}

	/**
	 * Opens a place by the start of its id.
	 *
	 * @param string $kind The kind of place.
	 * @param string $row  The row's number, or an option's name.
	 */
	private static function open_row( string $kind, string $row ): ?Sitemend_Place {
		if ( in_array( $kind, array( 'content', 'title', 'excerpt', 'meta', 'field', 'comment' ), true ) ) {
			return Sitemend_Post_Places::$kind( (int) $row );
		}
		if ( 'option' === $kind ) {
			return Sitemend_Site_Places::option( $row );
		}
		return 'term' === $kind ? Sitemend_Site_Places::term( (int) $row ) : null;
	}

	/**
	 * Describes the strings of a place that match. Of one that they cannot edit, only an editor is told.
	 *
	 * @param Sitemend_Place|null $place The place.
	 * @param Sitemend_Query      $query What to look for.
	 */
	private static function matches_in( ?Sitemend_Place $place, Sitemend_Query $query ): array {
		$found = array();
		foreach ( $place && ( $place->may_edit || current_user_can( 'edit_others_posts' ) ) ? $place->texts() : array() as $path => $text ) {
			if ( $query->matches( $place->may_edit ? $text : Sitemend_Query::without_settings( $text ), $place->is_address( $path ) ) ) {
				$found[] = $place->describe( $path );
			}
		}
		return $found;
	}
}
